"""The protocols that the scripted server speaks.

Each module has `check`, which raises `Refused` for what the real service would refuse, `whole`
for a reply that is not streamed, and `events` for one that is.
"""
