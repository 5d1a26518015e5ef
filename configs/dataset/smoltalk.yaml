# SmolTalk: conversations, in the edition for small models.
_target_: smoltalk
