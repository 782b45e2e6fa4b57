"""Everything on one machine: Redis, workers, gateway and Flower, as `up` and `demo` run them."""
