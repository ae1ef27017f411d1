"""Synonyms for what tools do and act on. The words on a line can stand for one another."""

from collections import defaultdict

from sandbox.reader.search.words import stems

Term = tuple[str, ...]
"""A word or a phrase, as stems."""

# A phrase is written with hyphens.
_VERBS = """
get read fetch retrieve show view see display load open look return pull-up grab dump
list show enumerate browse all every which what see
search find look-up lookup look-for query locate grep seek discover where google
create add new make open start insert register set-up spin-up
create make generate build provision raise file-a propose
write save store put set record persist keep remember note create add
update edit change modify patch alter set revise amend adjust fix correct rewrite
replace swap substitute
delete remove drop erase destroy discard forget purge clear wipe trash get-rid tear-down uninstall
delete remove kill evict unset del rm prune clean-up throw-away
move rename relocate transfer
copy duplicate clone fork replicate
send post publish submit write message notify tell announce share broadcast say
reply respond answer comment
run execute evaluate eval invoke exec launch trigger call
start begin launch enable activate turn-on resume restore unpause wake
stop cancel abort kill terminate end halt disable pause suspend turn-off shut-down
close quit exit shut dismiss finish
restart reboot bounce reload refresh
undo revert reset restore rollback roll-back unstage
upload attach import push
download export save dump
navigate go-to go visit open browse load
back previous return
click press tap hit push
type enter fill input write
select choose pick switch checkout check-out
hover mouse-over
wait sleep until pause delay
compare diff difference changes changed delta modified
merge combine join land integrate squash
approve review accept sign-off reject
assign delegate give hand
link relate relation relationship connect connection associate association attach
check verify validate test status confirm
count how-many number total length
sort order rank
convert transform translate turn-into export
extract scrape parse pull crawl
deploy release ship publish install roll-out promote
scale resize grow shrink size bigger smaller
watch watcher subscribe follow follower monitor listen notify
login sign-in authenticate auth
schedule book plan reserve
complete finish done resolve close transition
lock protect secure encrypt password
format style bold italic font
analyze analyse audit explain insight diagnose investigate research
append add push extend
stage add
restore recover bring-back undelete reopen revive
upgrade update bump newer
archive hide retire shelve
invite add grant share
revoke remove ban block kick
filter narrow limit restrict where
group aggregate summarize summarise total roll-up pivot
sync synchronize pull refresh
reschedule postpone defer delay snooze move
split divide separate unmerge
scroll swipe pan
drag drop move
retry rerun re-run again
record capture trace film
resolve close fix solved
think reason reflect plan
echo repeat
define create declare
calculate compute evaluate
pin star favorite favourite bookmark like
describe inspect explain examine detail
emulate simulate pretend mimic throttle
"""
_NOUNS = """
directory folder dir
file document doc
repository repo project codebase
issue ticket bug task story
pull-request pr merge-request mr
comment remark note feedback discussion
user person people member account who someone colleague teammate contact profile
me myself self whoami current-user who-am-i authenticated
organization organisation org team workspace company
message chat conversation dm thread
channel room conversation
email mail inbox
event meeting appointment calendar
screenshot picture image photo capture snapshot
image media picture photo audio
url address link uri website site web page
dialog alert popup pop-up modal prompt confirm
dropdown drop-down option menu select
tab window page
key keyboard shortcut keystroke
network http request traffic xhr api-call
log history past recent previous earlier timeline changelog
log console output error print stdout
javascript js script code
database db data-source table sql
record row entry item object
field column property attribute
schema structure layout columns definition
tree hierarchy structure recursive nested
info information detail metadata about describe stats statistics
config configuration setting preference option
environment env variable
entity node thing object
observation fact note detail
memory knowledge remember recall
children child content nested inside sub
label tag category
status state health progress
permission access allowed role right
secret credential token password key
application app service
version revision release
multiple several many batch bulk
sum add plus total
time date clock timezone
expire expiration expiry ttl timeout lifetime
cost price billing charge how-much
location place coordinates address latitude
directions route way distance travel
performance speed slow slowly fast latency profile trace
documentation docs manual guide help reference
compress zip gzip archive
reaction emoji react
spreadsheet sheet worksheet workbook
heading header title
wiki confluence notion knowledge-base
page article post
cluster kubernetes k8s kubectl
container pod docker
crm hubspot salesforce
workflow automation pipeline job action ci build
children subpage subtask descendant
typescript ts
sprint iteration cycle milestone
web internet online
all everything entire whole full
nearby near around radius
customer client buyer
payment charge invoice transaction
exception error crash failure
metric measurement graph chart
alert alarm incident
todo to-do task reminder
attachment file
extension plugin addon add-on module package library dependency
width wide wider narrow size
height tall taller size
length long size big large
table grid
color colour shading background fill
video screencast recording movie
user coworker collaborator assignee owner author customer
endpoint url host
reply response answer thread
migration schema-change ddl
ping alive reachable connectivity health heartbeat
cache redis
sql postgres postgresql mysql sqlite query
mongo mongodb collection
process pid program command
terminal shell command bash console
commit revision changeset
uncommitted unstaged working modified dirty
check ci build pipeline status
element button field input control
form field input
viewport window screen resolution
cookie storage session
bucket storage s3 blob
server machine host node instance vm
replica instance scale
function lambda serverless
vector embedding semantic similar
similar related like alike
paper publication article study
due deadline date overdue
priority urgent important severity
worklog time-spent timesheet hours
board kanban
formula calculation equation
chart graph plot diagram visualization
range cells area
list bullet
paragraph text line sentence phrase
footnote endnote citation
template boilerplate blueprint
elevation altitude height
place shop restaurant business venue
weather forecast temperature
notification alert reminder
activity history audit event
stacktrace stack-trace traceback backtrace
vulnerability security advisory
usage quota consumption
backup snapshot dump
content text body
rule validation constraint
productivity stats statistics
"""
_STEMS = stems((_VERBS + _NOUNS).replace("-", " ").split())


def _term(written: str) -> Term:
    return tuple(_STEMS[word] for word in written.split("-"))


def _synonyms() -> dict[Term, set[Term]]:
    synonyms: dict[Term, set[Term]] = defaultdict(set)
    for line in (_VERBS + _NOUNS).splitlines():
        group = set(map(_term, line.split()))
        for term in group:
            synonyms[term] |= group - {term}
    return dict(synonyms)


SYNONYMS = _synonyms()
IDIOMS = frozenset(_term(verb) for verb in _VERBS.split() if "-" in verb)
"""Phrases whose words mean something else apart, as in `get rid` and `file a`."""
VERBS = frozenset(_term(verb)[0] for verb in _VERBS.split())
"""The first stem of each."""
