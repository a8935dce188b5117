# The demo's feedback feed. A relative source starts at the folder of dunnage.yaml.
table: public.customer_feedback
source: lake/customer_feedback/
dated: year=%Y/month=%m/
mode: merge
key: [id]
columns:
  - {name: id, type: bigint, nullable: false}
  - {name: customer_id, type: varchar(3), overflow: fail}
  - {name: comment, type: varchar(50)}
  - {name: currency, type: char(3), accepted: [USD]}
  - {name: rating, type: smallint}
  - {name: created_at, type: timestamptz}
