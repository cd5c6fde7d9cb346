from memtool.learning.corrections import reopen_overheard as reopen_overheard
from memtool.learning.rules import approve_rule as approve_rule
from memtool.learning.rules import archive_rule as archive_rule
from memtool.learning.rules import edit_rule as edit_rule
from memtool.learning.rules import reject_rule as reject_rule
from memtool.learning.rules import rule as rule
from memtool.learning.rules import rules as rules
