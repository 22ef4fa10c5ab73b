"""What a request may take of bytes, memory and time, and how it is held to that.

A request is first tried in the API's own process, under a small allowance (`quick`). What needs
more is run again in a process of its own (`relay`), which can be measured and killed.
"""
