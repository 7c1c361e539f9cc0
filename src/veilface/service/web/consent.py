"""What a person is told before they enrol themselves. The words are kept with their consent."""

import hashlib

from veilface.core.settings import Settings
from veilface.service.web.store.preferences import Chosen


def wording(chosen: Chosen, settings: Settings) -> str:
    kept = (
        "The photos are discarded, and the template is stored encrypted."
        if settings.method != "cipher-lda"
        else "A small copy of my face is stored with it, scrambled and encrypted."
    )
    days = chosen.retention_days
    unused = f", or once it has gone unused for {days} day{'s' * (days > 1)}" if days else ""
    paragraphs = (
        "I agree that a template of my face is made from my photos, and used to recognise me "
        f"when I sign in, or pass a camera that is set to name people. {kept} Each time is "
        "recorded, with my name and the result.",
        f"I can withdraw at any time. The template is erased when I do{unused}.",
        chosen.notice,
    )
    return "\n\n".join(filter(None, paragraphs))


def fingerprint(words: str) -> str:
    return hashlib.sha256(words.encode()).hexdigest()[:16]
