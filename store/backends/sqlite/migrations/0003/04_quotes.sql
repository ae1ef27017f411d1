-- Sentences that cue words had labelled become plain quotes. The label moves into the key, which
-- keeps keys unique.
UPDATE events SET key = kind || ' ' || key, kind = 'remark', text = substr(text, 9)
WHERE kind IN ('decision', 'blocker', 'rejected-approach') AND substr(text, 1, 8) = '(agent) ';

-- An answered question and a refused plan keep their kind. Unlike a sentence, neither is in a prompt.
-- Where a prompt was cut, any single line that is no question and answer may have come from it.
UPDATE events SET key = kind || ' ' || key, kind = 'quote'
WHERE kind IN ('constraint', 'blocker') OR (kind IN ('decision', 'rejected-approach') AND EXISTS (
    SELECT 1 FROM events AS prompt
    WHERE prompt.owner = events.owner AND prompt.session = events.session
    AND prompt.kind = 'user-prompt' AND (instr(prompt.text, events.text) > 0 OR (
        length(prompt.text) > 4000 AND substr(prompt.text, length(prompt.text)) = '…'
        AND instr(events.text, ' → ') = 0 AND instr(events.text, char(10)) = 0))));
