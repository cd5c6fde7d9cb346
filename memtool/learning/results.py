from memtool.learning import CORRECTION_STATUSES as CORRECTION_STATUSES
from memtool.learning import RULE_STATUSES as RULE_STATUSES
from memtool.learning.repeats import Correction as Correction
from memtool.learning.rules import Overlap as Overlap
from memtool.learning.rules import Rule as Rule
from memtool.recall.projects import project_folder as project_folder
