//! `dunnage explain`

use super::Exit;
use super::output::{Output, columns};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Explanation, Result, Waivable};

/// Without a code, it lists them all.
pub fn run(code: Option<&str>, output: &Output) -> Result<Exit> {
    let Some(code) = code else {
        let all = Vec::from_iter(Explanation::all());
        let rows = all.iter().map(|it| [it.code.into(), it.meaning.into()]);
        output.report(&serde_json::json!({ "codes": all }), || {
            columns(["code", "meaning"], rows)
        });
        return Ok(Exit::Done);
    };
    let word = code
        .trim_matches(['[', ']'])
        .to_lowercase()
        .replace('_', "-");
    let mut explanation = Explanation::of(&word).ok_or_else(|| {
        Error::new(Code::Usage, format!("there is no code `{code}`"))
            .hint("`dunnage explain` lists them all.")
    })?;
    if let Some(guard) = Waivable::from_word(&word) {
        explanation.what_to_do += &format!(" To {}: --allow {word}", guard.meaning());
    }
    output.report(&explanation, || {
        let Explanation {
            code,
            meaning,
            why,
            what_to_do,
        } = &explanation;
        format!("{code}: {meaning}\n\nWhy: {why}\n\nWhat to do: {what_to_do}\n")
    });
    Ok(Exit::Done)
}
