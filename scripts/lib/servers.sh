# shellcheck shell=bash
# Throwaway PostgreSQL and S3 servers on loopback, stopped when the calling script ends.

# Not under TMPDIR, which may be closed to the user that PostgreSQL runs as.
scratch=$(mktemp -d /tmp/dunnage-servers.XXXXXX)
chmod 755 "$scratch"
s3_process=

# PostgreSQL refuses to run as root.
as_server_user() {
  if [ "$(id -u)" = 0 ]; then
    (cd "$scratch" && su -s /bin/bash nobody -c "$(printf '%q ' "$@")")
  else
    "$@"
  fi
}

stop_servers() {
  as_server_user "$DUNNAGE_PG_BIN/pg_ctl" -D "$scratch/postgres/data" -m immediate stop >/dev/null 2>&1 || true
  if [ -n "$s3_process" ]; then
    kill "$s3_process" 2>/dev/null && wait "$s3_process" 2>/dev/null || true
  fi
  rm -rf "$scratch"
}
trap stop_servers EXIT
trap 'exit 130' INT TERM HUP

is_listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# Below the range from which the system gives out ports of its own accord.
free_port() {
  local port=$((20000 + RANDOM % 10000))
  while is_listening $port; do port=$((port + 1)); done
  echo $port
}

# An authority, a certificate from it for localhost only, and a second authority that signed nothing.
make_certificates() {
  have openssl || from_apt openssl || fail "openssl is needed to make the test server's certificate"
  (
    cd "$1"
    for authority in root stranger; do
      openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj "/CN=dunnage test $authority" \
        -keyout $authority.key -out $authority.crt
    done
    openssl req -newkey rsa:2048 -nodes -subj /CN=localhost -keyout server.key -out server.csr
    echo subjectAltName=DNS:localhost >server.ext
    openssl x509 -req -sha256 -in server.csr -CA root.crt -CAkey root.key -CAcreateserial -days 2 \
      -extfile server.ext -out server.crt
    openssl req -x509v1 -key server.key -subj /CN=localhost -days 2 -config /dev/null -out plain.crt ||
      openssl x509 -req -sha256 -in server.csr -signkey server.key -days 2 -out plain.crt
    chmod 600 server.key
  ) 2>"$scratch/openssl.log" || fail "$(cat "$scratch/openssl.log")"
}

start_postgres() {
  local home=$scratch/postgres port
  port=$(free_port)
  mkdir "$home"
  make_certificates "$home"
  echo dunnage-test-password >"$home/password"
  [ "$(id -u)" != 0 ] || chown -R nobody "$home"
  as_server_user "$DUNNAGE_PG_BIN/initdb" -D "$home/data" -U tester -A scram-sha-256 --pwfile="$home/password" \
    -E UTF8 --locale=C --no-sync >/dev/null
  # A load's id holds its table's number, and screens are compared, so all numbers get one width.
  as_server_user "$(dirname "$(realpath "$DUNNAGE_PG_BIN/initdb")")/pg_resetwal" -o 2000000 "$home/data" >/dev/null
  # The odd time zone and quoting are on purpose: no result may depend on the server's own settings.
  cat >>"$home/data/postgresql.conf" <<SETTINGS
listen_addresses = '127.0.0.1'
port = $port
unix_socket_directories = ''
max_connections = 200
fsync = off
timezone = 'Pacific/Chatham'
standard_conforming_strings = off
escape_string_warning = off
ssl = on
ssl_cert_file = '$home/server.crt'
ssl_key_file = '$home/server.key'
SETTINGS
  as_server_user "$DUNNAGE_PG_BIN/pg_ctl" -D "$home/data" -l "$home/log" -w start >/dev/null || fail "$(cat "$home/log")"
  export DUNNAGE_TEST_PG_PORT=$port DUNNAGE_TEST_CERTIFICATES=$home
}

start_s3() {
  local port
  port=$(free_port)
  if [ "$s3_server" = minio ]; then
    MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_BROWSER=off MINIO_UPDATE=off \
      minio server --quiet --address "127.0.0.1:$port" --certs-dir "$scratch/certs" "$scratch/s3" >"$scratch/s3.log" 2>&1 &
  else
    moto_server -H 127.0.0.1 -p "$port" >"$scratch/s3.log" 2>&1 &
  fi
  s3_process=$!
  for _ in $(seq 300); do
    is_listening "$port" && break
    sleep 0.1
  done
  is_listening "$port" || fail "the S3 server did not start: $(cat "$scratch/s3.log")"
  export DUNNAGE_TEST_S3_PORT=$port AWS_ENDPOINT_URL=http://127.0.0.1:$port
}
