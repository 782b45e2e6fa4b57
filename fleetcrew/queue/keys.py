"""Every Redis key of the queue. A name that ends in a colon is a prefix.

Stored data outlives releases: a change to what a key holds needs a new FORMAT_VERSION and a
migration. Scripts see these names as fields of KEY.
"""

FORMAT_VERSION = 1

FORMAT = "fleetcrew:format"
NOTHING = "fleetcrew:nothing"  # never exists, so a write to it changes nothing

JOB = "fleetcrew:job:"  # hash; expires once the job has ended
REQUEST = "fleetcrew:request:"  # JSON; goes when the job ends
PARTS = "fleetcrew:parts:"  # per fleet job: each cluster's outcome; goes when the job ends
CANCELLED = "fleetcrew:cancelled:"  # per job: by whom; expires, and may outlive the record
JOBS = "fleetcrew:jobs"  # ids by microsecond of creation
ENDED = "fleetcrew:ended"  # ids by when their record expires
SIZES = "fleetcrew:sizes"  # id to the bytes of its ended record
STORED = "fleetcrew:stored"  # total bytes of `requests` and of `results`
HELD = "fleetcrew:held"  # per account: its unfinished jobs in each queue, and their bytes
ENDED_OF = "fleetcrew:ended-of:"  # per account: its part of ENDED
RESULT_BYTES = "fleetcrew:result-bytes"  # the accounts that have ended jobs, by the bytes of those
ONCE = "fleetcrew:once:"  # an idempotency key's job and digest; expires with that job
SCHEDULE = "fleetcrew:schedule:"  # per schedule and cluster: last slot, job, success, failure
COUNTS = "fleetcrew:counts"  # for /metrics
FIRST_SEEN = "fleetcrew:first-seen:"  # per queue: since when a message without a time is in front

LEASES = "fleetcrew:leases"  # tags by when they lapse
LEASED = "fleetcrew:leased"  # tag to queue and message
LAST_TRY = "fleetcrew:last-try:"  # per worker: the tag that is on its last try
DELAYED = "fleetcrew:delayed:"  # per queue: messages by when they are due
WAKE = "fleetcrew:wake:"  # per queue: what idle workers block on

CHANNEL = "fleetcrew:channel:"  # per channel: its state, batches and outcomes; expires once drained
CHANNELS = "fleetcrew:channels"  # the names of those that are not drained

ENDINGS = "fleetcrew:endings"  # a pub/sub channel: the id of each job that ends
