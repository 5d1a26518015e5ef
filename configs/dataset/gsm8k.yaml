# GSM8K: word problems of arithmetic, with solutions.
_target_: gsm8k
