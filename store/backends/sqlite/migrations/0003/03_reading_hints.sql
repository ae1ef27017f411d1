-- What the reader is told beside the text, so that every process reads it alike: JSON, or empty.
ALTER TABLE sources ADD COLUMN hints TEXT NOT NULL DEFAULT '';
