CREATE TABLE public.customer_feedback (
  id bigint PRIMARY KEY,
  customer_id varchar(3),
  comment varchar(50),
  currency char(3),
  rating smallint,
  created_at timestamptz
);

CREATE TABLE public.events (
  id bigint PRIMARY KEY,
  kind varchar(16) NOT NULL,
  details jsonb,
  created_at timestamptz NOT NULL,
  day date NOT NULL
);
