# WikiText: good articles from Wikipedia.
_target_: wikitext
