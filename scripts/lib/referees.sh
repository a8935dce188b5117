# shellcheck shell=bash
# Installs the programs that give the tests an outside opinion: botocore on AWS requests, and sqlfluff on SQL.

referees=${tools:?}/referees
from_pypi referees botocore "sqlfluff==4.5.0"
export DUNNAGE_TEST_PYTHON=$referees/bin/python
