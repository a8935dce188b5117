# The demo's event stream. The day column is filled from the partition folders.
table: public.events
source: lake/events/
dated: day=%Y-%m-%d/
mode: append
key: [id]
sequence: {id: id, time: created_at}
columns:
  - {name: id, type: bigint, nullable: false}
  - {name: kind, type: varchar(16), nullable: false}
  - {name: details, type: jsonb}
  - {name: created_at, type: timestamptz, nullable: false}
  - {name: day, type: date, nullable: false}
complete: {every: day, fresh_within: 26h}
