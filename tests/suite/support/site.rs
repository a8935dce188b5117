//! A warehouse of any kind, with a schema, a table `t` and an S3 folder for one test.
//!
//! In SQL and in command lines, `$t` is the table and `@` is the folder.

use super::saboteur::Saboteur;
use super::{Database, PASSWORD, RUNTIME, Run, S3, World, s3_client, setting};
use crate::stand_in::{ROLE, StandIn};

pub struct Site {
    pub world: World,
    pub is_redshift: bool,
    stand_in: Option<StandIn>,
    address: String,
    database: Database,
    s3: aws_sdk_s3::Client,
    bucket: String,
    prefix: String,
}

fn local_url(world: &World, port: &str) -> String {
    format!(
        "postgresql://tester:{PASSWORD}@127.0.0.1:{port}/{}?sslmode=disable",
        world.name
    )
}

impl Site {
    pub fn postgres(columns: &str) -> Self {
        let world = World::new("CREATE DOMAIN super AS jsonb; CREATE DOMAIN varbyte AS bytea");
        let url = local_url(&world, &setting("DUNNAGE_TEST_PG_PORT"));
        let folder = format!("s3://{}/", world.name);
        Self::new(world, &url, &folder, None, S3.clone(), columns)
    }

    pub fn stand_in(columns: &str) -> Self {
        let world = World::with_database("ENCODING 'SQL_ASCII'", "");
        let stand_in = StandIn::start(&world.name);
        let url = local_url(&world, &stand_in.port);
        let folder = format!("s3://{}/", world.name);
        let mut site = Self::new(world, &url, &folder, Some(ROLE), S3.clone(), columns);
        site.stand_in = Some(stand_in);
        site
    }

    /// The cluster that DUNNAGE_LIVE_URL names, and otherwise the stand-in.
    pub fn redshift(columns: &str) -> Self {
        let variable = |name: &str| std::env::var(format!("DUNNAGE_LIVE_{name}")).ok();
        if variable("URL").is_some() {
            Self::live(variable, columns)
        } else {
            Self::stand_in(columns)
        }
    }

    /// Someone's own cluster and bucket, in which the test has only a schema and a folder.
    pub fn live(variable: impl Fn(&str) -> Option<String>, columns: &str) -> Self {
        let live = |name: &str| {
            variable(name)
                .unwrap_or_else(|| panic!("DUNNAGE_LIVE_{name} is not set; see docs/redshift.md"))
        };
        let url = live("URL");
        let token = variable("AWS_SESSION_TOKEN");
        let mut world = World::new("");
        for name in [
            "AWS_ENDPOINT_URL",
            "AWS_REGION",
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
        ] {
            world.set(name, &live(name));
        }
        token
            .iter()
            .for_each(|token| world.set("AWS_SESSION_TOKEN", token));
        let s3 = s3_client(
            &live("AWS_ENDPOINT_URL"),
            &live("AWS_REGION"),
            &live("AWS_ACCESS_KEY_ID"),
            &live("AWS_SECRET_ACCESS_KEY"),
            token,
        );
        let folder = format!("{}/{}/", live("S3").trim_end_matches('/'), world.name);
        Self::new(world, &url, &folder, Some(&live("IAM_ROLE")), s3, columns)
    }

    fn new(
        mut world: World,
        url: &str,
        folder: &str,
        role: Option<&str>,
        s3: aws_sdk_s3::Client,
        columns: &str,
    ) -> Self {
        world.unset("PG");
        let redshift = role
            .map(|role| format!("    iam_role: {role}\n    scratch: {folder}scratch/\n"))
            .unwrap_or_default();
        world.write(
            "dunnage.yaml",
            format!(
                "environments:\n  test:\n    warehouse: {url}\n    ledger_schema: {}_ledger\n\
                 {redshift}",
                world.name
            ),
        );
        let (bucket, prefix) = folder.trim_start_matches("s3://").split_once('/').unwrap();
        let address = url.replace("verify-full", "require");
        let site = Self {
            is_redshift: role.is_some(),
            stand_in: None,
            database: Database::at(&address),
            address,
            s3,
            bucket: bucket.into(),
            prefix: prefix.into(),
            world,
        };
        site.sql(&format!(
            "SET timezone TO 'UTC'; CREATE SCHEMA {}; CREATE TABLE $t ({columns})",
            site.world.name
        ));
        site
    }

    pub fn cluster(&self) -> &StandIn {
        self.stand_in
            .as_ref()
            .expect("this test needs the stand-in itself")
    }

    /// Changes the environment in dunnage.yaml.
    pub fn configure(&self, change: impl FnOnce(String) -> String) {
        self.world.write(
            "dunnage.yaml",
            change(std::fs::read_to_string(self.world.path("dunnage.yaml")).unwrap()),
        );
    }

    pub fn without_scratch(&self) {
        self.configure(|text| text.replace("    scratch:", "    # scratch:"));
    }

    /// Another session of the test's own.
    pub fn bystander(&self) -> Database {
        Database::at(&self.address)
    }

    /// From now on, commands reach the warehouse through the proxy that this returns.
    pub fn sabotage(&self) -> Saboteur {
        let port = self.stand_in.as_ref().map_or_else(
            || setting("DUNNAGE_TEST_PG_PORT"),
            |stand_in| stand_in.port.clone(),
        );
        let saboteur = Saboteur::before_warehouse(&port);
        self.configure(|text| text.replace(&format!(":{port}/"), &format!(":{}/", saboteur.port)));
        saboteur
    }

    pub fn spelled(&self, text: &str) -> String {
        text.replace("$t", &format!("{}.t", self.world.name))
            .replace('@', &format!("s3://{}/{}", self.bucket, self.prefix))
    }

    /// Statements are sent one at a time. Returns the rows of the last.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> Vec<String> {
        let mut rows = Vec::new();
        for statement in self.spelled(statements).split("; ") {
            rows = self.database.sql(statement);
        }
        rows
    }

    #[track_caller]
    pub fn error(&self, statement: &str) -> String {
        self.database.error(&self.spelled(statement))
    }

    /// The table's rows, sorted as text.
    pub fn table(&self) -> Vec<String> {
        let mut rows = self.sql("SELECT * FROM $t");
        rows.sort();
        rows
    }

    pub fn put(&self, key: &str, contents: impl Into<Vec<u8>>) {
        let request = self
            .s3
            .put_object()
            .bucket(&self.bucket)
            .key(format!("{}{key}", self.prefix));
        RUNTIME
            .block_on(request.body(contents.into().into()).send())
            .unwrap();
    }

    pub fn delete(&self, key: &str) {
        let request = self
            .s3
            .delete_object()
            .bucket(&self.bucket)
            .key(format!("{}{key}", self.prefix));
        RUNTIME.block_on(request.send()).unwrap();
    }

    pub fn keys(&self, folder: &str) -> Vec<String> {
        let listed = RUNTIME.block_on(
            self.s3
                .list_objects_v2()
                .bucket(&self.bucket)
                .prefix(format!("{}{folder}", self.prefix))
                .send(),
        );
        listed
            .unwrap()
            .contents()
            .iter()
            .map(|object| object.key().unwrap().to_owned())
            .collect()
    }

    /// However a command ends, it leaves nothing in scratch.
    #[track_caller]
    pub fn run(&self, line: &str) -> Run {
        let run = self.world.run(&self.spelled(line));
        assert_eq!(self.keys("scratch/"), [""; 0], "{run:?}");
        assert!(!format!("{run:?}").contains("X-Amz"), "{run:?}");
        run
    }

    #[track_caller]
    pub fn load(&self, flags: &str) -> Run {
        self.run(&format!("load $t --yes --json {flags}"))
    }
}

impl Drop for Site {
    /// The test's own servers are thrown away whole. A live cluster is not.
    fn drop(&mut self) {
        if self.is_redshift && self.stand_in.is_none() {
            let name = &self.world.name;
            self.sql(&format!(
                "DROP SCHEMA IF EXISTS {name} CASCADE; DROP SCHEMA IF EXISTS {name}_ledger CASCADE"
            ));
            for key in self.keys("") {
                RUNTIME
                    .block_on(self.s3.delete_object().bucket(&self.bucket).key(key).send())
                    .unwrap();
            }
        }
    }
}

/// Makes each named function a test on PostgreSQL and on Redshift, with a table of these columns.
macro_rules! on_every_warehouse {
    ($($name:ident($columns:expr))*) => {
        mod postgres {
            use super::*;
            $(#[test] fn $name() { super::$name(&Site::postgres($columns)) })*
        }
        mod redshift {
            use super::*;
            $(#[test] fn $name() { super::$name(&Site::redshift($columns)) })*
        }
    };
}
pub(crate) use on_every_warehouse;
