"""The examples in the docs."""
import re


def blocks_in(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)
