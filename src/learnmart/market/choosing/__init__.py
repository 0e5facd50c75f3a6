"""Which of a market's models a user starts from. All of it runs on the user's machine.

`for_task` and `by_labels` rank the hits, `shortlist` takes the first that are no `copies`, and `selection`
changes them when `judging` finds that the labels reject them.
"""
