-- Redshift's types, functions and system views. The schema comes before pg_catalog on the search path.
CREATE SCHEMA redshift;
SET search_path = redshift, pg_catalog;

CREATE DOMAIN super AS jsonb;
CREATE DOMAIN varbyte AS bytea;

CREATE FUNCTION version() RETURNS text LANGUAGE sql AS
  $$ SELECT 'PostgreSQL 8.0.2 on i686-pc-linux-gnu, compiled by GCC gcc (GCC) 3.4.2, Redshift 1.0.12103' $$;
CREATE FUNCTION getdate() RETURNS timestamp LANGUAGE sql AS $$ SELECT date_trunc('second', statement_timestamp() AT TIME ZONE 'UTC') $$;
CREATE FUNCTION json_parse(text) RETURNS super STRICT LANGUAGE plpgsql AS $$ BEGIN
  IF left(ltrim($1), 1) = '{' THEN
    IF (SELECT count(*) > count(DISTINCT name) FROM json_object_keys($1::json) name) THEN
      RAISE 'JSON_PARSE() error: duplicate attribute names';
    END IF;
  END IF;
  RETURN $1::jsonb;
END $$ SET search_path = pg_catalog;
CREATE FUNCTION can_json_parse(text) RETURNS boolean STRICT LANGUAGE plpgsql AS $$
  BEGIN PERFORM redshift.json_parse($1); RETURN true; EXCEPTION WHEN OTHERS THEN RETURN false; END $$;
CREATE FUNCTION json_typeof(super) RETURNS text LANGUAGE sql AS $$ SELECT jsonb_typeof($1) $$;
-- What navigation and UNPIVOT are translated into. A cast gives NULL for a value of another type.
CREATE FUNCTION member(super, text) RETURNS super LANGUAGE sql AS $$ SELECT nullif($1 -> $2, 'null')::redshift.super $$;
CREATE FUNCTION member_text(super, text) RETURNS text LANGUAGE sql AS $$
  SELECT CASE WHEN jsonb_typeof($1 -> $2) = 'string' THEN $1 ->> $2 END $$;
CREATE FUNCTION members(super, OUT name text, OUT value jsonb) RETURNS SETOF record LANGUAGE sql AS $$
  SELECT * FROM jsonb_each(CASE WHEN jsonb_typeof($1) = 'object' THEN $1::jsonb ELSE '{}' END) $$;
-- Neither ignores case, but columns that have different ones cannot be joined.
CREATE COLLATION case_sensitive FROM "C";
CREATE COLLATION case_insensitive FROM "POSIX";
CREATE FUNCTION redshift.json_serialize(super) RETURNS text LANGUAGE sql AS $$ SELECT replace(replace($1::text, '": ', '":'), ', ', ',') $$;
CREATE FUNCTION json_size(super) RETURNS integer LANGUAGE sql AS $$ SELECT octet_length($1::text) $$;
CREATE FUNCTION to_hex(bytea) RETURNS text LANGUAGE sql AS $$ SELECT encode($1, 'hex') $$;

-- Widths count bytes, as everything does in an SQL_ASCII database, but these count characters.
CREATE FUNCTION length(text) RETURNS integer LANGUAGE sql AS $$ SELECT pg_catalog.length(convert_to($1, 'SQL_ASCII'), 'UTF8') $$;
CREATE FUNCTION char_length(text) RETURNS integer LANGUAGE sql AS $$ SELECT redshift.length($1) $$;
CREATE FUNCTION "left"(text, integer) RETURNS text STRICT LANGUAGE sql AS $$
  SELECT array_to_string((ARRAY(SELECT m[1] FROM regexp_matches($1, E'[^\\x80-\\xBF][\\x80-\\xBF]*', 'g') m))[1:$2], '') $$;

CREATE TABLE glue (
  redshift_database_name text DEFAULT current_database(), schemaname text, tablename text, columnname text,
  external_type text, columnnum integer, part_key integer, is_nullable text DEFAULT ' ',
  location text, serialization_lib text DEFAULT 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe');
CREATE VIEW svv_external_columns AS SELECT * FROM glue;
CREATE VIEW svv_external_tables AS
SELECT DISTINCT redshift_database_name, schemaname, tablename, location, NULL::text AS input_format, serialization_lib FROM glue;
CREATE VIEW svv_external_schemas AS SELECT DISTINCT schemaname FROM glue;

CREATE VIEW svv_columns AS
SELECT table_schema::text, table_name::text, column_name::text, ordinal_position::integer,
  CASE WHEN is_identity = 'YES' THEN '"identity"(1, 0, ''1,1''::text)' ELSE column_default::text END AS column_default,
  is_nullable::text, replace(coalesce(domain_name::text, data_type::text), 'varbyte', 'binary varying') AS data_type,
  character_maximum_length::integer, numeric_precision::integer, numeric_scale::integer, collation_name::text
FROM information_schema.columns;

CREATE VIEW svv_redshift_columns AS
  SELECT table_catalog::text AS database_name, table_schema::text AS schema_name, table_name::text, column_name::text,
    'az64'::text AS encoding, ordinal_position = 1 AS distkey, CASE WHEN ordinal_position <= 2 THEN 3 - ordinal_position ELSE 0 END AS sortkey
  FROM information_schema.columns;
CREATE VIEW svv_table_info AS
  SELECT oid AS table_id, 3::bigint AS size, 12.5::numeric(5,2) AS unsorted, 'KEY(id)'::text AS diststyle FROM pg_class;
CREATE VIEW svv_user_info AS SELECT rolname::text AS user_name, rolsuper AS superuser, 'RESTRICTED'::text AS syslog_access FROM pg_roles;
CREATE VIEW svv_transactions AS
SELECT usename::text AS txn_owner, pid, relation::bigint, granted FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE datname = current_database();

CREATE TABLE failed_copies (
  user_name text, table_id bigint, table_name text, data_source text,
  file_name text, column_name text, column_length text, error_message text,
  session_id integer, database_name text DEFAULT current_database(),
  query_id serial, start_time timestamp DEFAULT getdate());
-- Ordinary users see only their own rows. Text is cut to its column's width, and padded.
CREATE VIEW visible_copies AS
SELECT * FROM failed_copies WHERE user_name = current_user OR (SELECT rolsuper FROM pg_roles WHERE rolname = current_user);
CREATE VIEW sys_load_history AS
SELECT query_id, rpad('aborted', 10) AS status, rpad(table_name, 136) AS table_name, rpad(data_source, 256) AS data_source, start_time,
  rpad(database_name, 128) AS database_name
FROM visible_copies;
CREATE VIEW sys_load_error_detail AS
SELECT query_id, session_id, table_id, start_time, rpad(file_name, 256) AS file_name, rpad(column_name, 127) AS column_name,
  rpad(column_length, 10) AS column_length, rpad(error_message, 512) AS error_message
FROM visible_copies WHERE error_message <> '';

GRANT USAGE ON SCHEMA redshift TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA redshift TO PUBLIC;
