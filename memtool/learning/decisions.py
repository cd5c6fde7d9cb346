from memtool.learning.review import Decision as Decision
from memtool.learning.review import review as review
from memtool.learning.review import review_accept as review_accept
from memtool.learning.review import review_reject as review_reject
