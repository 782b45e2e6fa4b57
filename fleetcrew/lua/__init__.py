"""Runs scripts written for gopher-lua on sandboxed, pooled Lua 5.2 VMs. No I/O."""
