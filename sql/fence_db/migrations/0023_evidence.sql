-- Each cutover's evidence, which must outlast its Kubernetes objects. Rows are only ever added.
create table cutover_reports (
    owner text primary key,
    recorded_at timestamptz not null default clock_timestamp(),
    markdown text not null,
    facts json not null
);

-- Each image that a cutover has given its workers.
create table worker_images (
    at timestamptz primary key default clock_timestamp(),
    owner text not null,
    image text not null
);
