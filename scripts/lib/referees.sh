# shellcheck shell=bash
# Installs the programs that give the tests an outside opinion: botocore on AWS requests, and sqlfluff on SQL.

referees=${tools:?}/referees
if [ ! -e "$referees/ready" ]; then
  python3 -m venv "$referees" || { from_apt python3-venv && python3 -m venv "$referees"; } ||
    fail "Python 3.11 or later is needed for botocore and sqlfluff"
  "$referees/bin/pip" install -q botocore "sqlfluff==4.5.0" >&2
  touch "$referees/ready"
fi
export DUNNAGE_TEST_PYTHON=$referees/bin/python
