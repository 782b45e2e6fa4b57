"""One small function for each rule. It shapes a trial so that the count is wrong without the rule.

A trial starts with the nodes `a` and `b`, in zones of those names. Each holds 2 or 3 replicas.
"""
