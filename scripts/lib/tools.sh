# shellcheck shell=bash
# Finds or installs what the other scripts need. Sourced, from the project's root.

# Nothing that these scripts start may reach a real account or a real database.
for variable in $(compgen -e | grep -E '^(AWS_|PG)'); do unset "$variable"; done
export AWS_EC2_METADATA_DISABLED=true
export AWS_ACCESS_KEY_ID=dunnage-test AWS_SECRET_ACCESS_KEY=dunnage-test-secret AWS_REGION=us-east-1
export AWS_ENDPOINT_URL=http://127.0.0.1:9

target=${CARGO_TARGET_DIR:-$PWD/target}
tools=$target/tools
PATH=$PATH:$HOME/.cargo/bin

have() { command -v "$1" >/dev/null 2>&1; }

fail() {
  echo "error: $1" >&2
  exit 1
}

from_apt() {
  have apt-get || return 1
  local as_root=env
  [ "$(id -u)" = 0 ] || as_root=sudo
  echo "Installing $* with apt-get" >&2
  $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >&2
}

from_brew() { have brew && brew install "$1" >&2; }

# Installs conda-forge's package $1 into $tools/$1.
from_conda() {
  local conda
  for conda in micromamba mamba conda; do
    if have $conda; then
      echo "Installing $1 with $conda" >&2
      $conda create -y -q -p "$tools/$1" --override-channels -c conda-forge "$1" >&2
      return
    fi
  done
  return 1
}

# Installs PyPI's packages $2... into the virtual environment $tools/$1, unless it has just those.
from_pypi() {
  local venv=$tools/$1
  shift
  [ "$(cat "$venv/ready" 2>/dev/null)" != "$*" ] || return 0
  python3 -m venv "$venv" || { from_apt python3-venv && python3 -m venv "$venv"; } ||
    fail "Python 3.11 or later is needed for $*"
  "$venv/bin/pip" install -q "$@" >&2 || fail "pip could not install $*"
  echo "$*" >"$venv/ready"
}

need_rust() {
  have cc || from_apt build-essential || fail "a C compiler is needed; install your system's build tools"
  PATH=$PATH:$tools/rust/bin
  have cargo || from_brew rust || from_conda rust || fail "Rust 1.95 or later is needed; install it with rustup"
}

# Naming an example brings in the features that the dev-dependencies turn on in libc and once_cell.
# Without those, the hundred crates above these two would be compiled again after scripts/test.
build_as_tests_do() { cargo build --locked --bin dunnage --example decompress; }

find_postgres() {
  local folder
  for folder in "${DUNNAGE_PG_BIN:-}" "$(dirname "$(command -v initdb || echo /)")" /usr/lib/postgresql/*/bin \
    /usr/pgsql-*/bin /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin "$tools/postgresql/bin"; do
    if [ -x "$folder/initdb" ] && [ -x "$folder/pg_ctl" ]; then
      export DUNNAGE_PG_BIN=$folder
      return
    fi
  done
  return 1
}

need_postgres() {
  find_postgres && return
  from_apt postgresql || from_brew postgresql@17 || from_conda postgresql || true
  find_postgres || fail "PostgreSQL's server programs are needed; install them, or set DUNNAGE_PG_BIN to their folder"
}

# Sets s3_server to minio or, where that cannot be had, to moto. DUNNAGE_TEST_S3_SERVER=moto insists on moto.
need_s3_server() {
  PATH=$PATH:$tools/minio-server/bin:$tools/moto/bin
  s3_server=${DUNNAGE_TEST_S3_SERVER:-minio}
  if [ "$s3_server" = minio ] && { have minio || from_conda minio-server || from_brew minio; }; then
    return
  fi
  s3_server=moto
  have moto_server && return
  python3 -m venv "$tools/moto" || { from_apt python3-venv && python3 -m venv "$tools/moto"; } ||
    fail "an S3 server is needed; install MinIO, or Python 3 for moto"
  "$tools/moto/bin/pip" install -q 'moto[server]' >&2
}
