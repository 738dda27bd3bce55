"""The process and the machine: threads, BLAS limits, memory, costs and whole writes."""
