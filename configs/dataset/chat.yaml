# Your own conversations.
_target_: chat
path: ???
