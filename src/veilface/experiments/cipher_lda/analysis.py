"""What the cipher does to one image."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from veilface.core.errors import InvalidInputError
from veilface.core.keys import SECRET_BYTES, Key
from veilface.experiments.cipher_lda import measures
from veilface.recognizers.cipher_lda.cipher import Cipher, Image


@dataclass(frozen=True, slots=True)
class Analysis:
    """NPCR and UACI are fractions, and compare the image with its own encryption."""

    profile: str
    npcr: float
    uaci: float
    entropy_plain: float
    entropy: float
    correlation: float | None
    adjacent_plain: dict[str, float | None]
    adjacent: dict[str, float | None]
    gdd: float | None
    key_bits: int  # At most: the lattice comes from the key's secret.
    claimed_key_bits: float
    key_sensitivity: dict[str, float]  # For each near key, the values that it decrypts wrongly.

    def rows(self) -> list[tuple[str, str]]:
        def number(value: float | None) -> str:
            return "undefined" if value is None else f"{value:.4f}"

        return [
            ("NPCR, image against its encryption", f"{self.npcr:.2%}"),
            ("UACI, likewise", f"{self.uaci:.2%}"),
            ("entropy, bits", f"{self.entropy_plain:.4f}, encrypted {self.entropy:.4f}"),
            ("correlation with its encryption", number(self.correlation)),
            *(
                (f"{way} neighbours' correlation", f"{number(plain)}, encrypted {number(after)}")
                for (way, plain), after in zip(
                    self.adjacent_plain.items(), self.adjacent.values(), strict=True
                )
            ),
            ("GDD", number(self.gdd)),
            (
                "key space, bits",
                f"at most {self.key_bits}; as the paper counts, {self.claimed_key_bits:,.0f}",
            ),
            *((f"wrong values with {k}", f"{v:.2%}") for k, v in self.key_sensitivity.items()),
        ]


def near_ciphers(cipher: Cipher, height: int, width: int) -> Iterator[tuple[str, Cipher]]:
    """Ciphers whose key differs as little as it can, and one that is unrelated."""
    key, lattice = cipher.key, cipher.first_lattice(height, width).copy()
    for part, step in (("k", -1 if key.k - 1 > key.n else 1), ("n", -1 if key.n > 1 else 1)):
        value = getattr(key, part) + step
        with suppress(InvalidInputError):  # There may be no room for that step.
            yield (
                f"{part} = {value}",
                Cipher(replace(key, **{part: value}), cipher.profile, lattice),
            )
    lattice[height // 2, width // 2] ^= 1
    yield "one cell flipped", Cipher(key, cipher.profile, lattice)
    unrelated = replace(key, secret=key.expand(b"unrelated", SECRET_BYTES))
    yield "an unrelated key", Cipher(unrelated, cipher.profile)


def analyse(image: Image, key: Key, profile: str = "hardened") -> Analysis:
    cipher = Cipher(key, profile)
    encrypted, (height, width) = cipher.encrypt(image), image.shape[:2]
    return Analysis(
        profile=profile,
        npcr=measures.npcr(image, encrypted),
        uaci=measures.uaci(image, encrypted),
        entropy_plain=measures.entropy(image),
        entropy=measures.entropy(encrypted),
        correlation=measures.correlation(image, encrypted),
        adjacent_plain={d: measures.adjacent_correlation(image, d) for d in measures.DIRECTIONS},
        adjacent={d: measures.adjacent_correlation(encrypted, d) for d in measures.DIRECTIONS},
        gdd=measures.gdd(image, encrypted),
        key_bits=min(8 * SECRET_BYTES, height * width),
        claimed_key_bits=measures.claimed_key_bits(key, height * width),
        key_sensitivity={
            label: measures.npcr(image, near.decrypt(encrypted))
            for label, near in near_ciphers(cipher, height, width)
        },
    )
