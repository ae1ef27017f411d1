CREATE TABLE command_records (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner TEXT NOT NULL,
    call TEXT NOT NULL,
    variant TEXT NOT NULL,
    time FLOAT8 NOT NULL,
    commands TEXT NOT NULL
);
