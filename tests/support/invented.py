"""Secrets made at run time, so that no file holds one."""

import random
import string


def letters(size, seed=0):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=size))


def github_token(seed=0):
    return "gh" + "p_" + letters(36, seed)
