"""Attempts."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from veilface.authority.desk import Desk
from veilface.bulk.parallel import each_photo
from veilface.core.decision import Decision
from veilface.core.errors import PhotoError
from veilface.core.folders import StrPath
from veilface.core.keys import Key
from veilface.core.names import clean_name, clean_optional
from veilface.gallery.handle import Handle

if TYPE_CHECKING:
    from veilface.vision.reading import Photo


class Recognising(Handle):
    def verify(
        self,
        name: str,
        photo: "Photo",
        *,
        resource: str | None = None,
        key: Key | StrPath | None = None,
    ) -> Decision:
        """Is this that person? With `resource`, they must also be allowed there."""
        name, resource = clean_name(name), clean_optional(resource, "resource")
        return self._ask(
            Desk.verify, self._edge.probe(photo, self.checked_key(key)), name, resource
        )

    def identify(
        self, photo: "Photo", *, resource: str | None = None, key: Key | StrPath | None = None
    ) -> Decision:
        """Who is this? With `resource`, only those allowed there are searched."""
        return self._ask(
            Desk.identify,
            self._edge.probe(photo, self.checked_key(key)),
            clean_optional(resource, "resource"),
        )

    def identify_each(
        self,
        photos: "Iterable[Photo]",
        *,
        resource: str | None = None,
        key: Key | StrPath | None = None,
    ) -> Iterator[Decision | PhotoError]:
        """Identify many photos on all cores, in order. An unusable one yields its error."""
        from veilface.vision.reading import several

        resource, photos = clean_optional(resource, "resource"), several(photos)
        for offer in each_photo(partial(self._edge.probe, key=self.checked_key(key)), photos):
            yield (
                offer
                if isinstance(offer, PhotoError)
                else self._ask(Desk.identify, offer, resource)
            )

    def verify_vector(
        self,
        name: str,
        vector: ArrayLike,
        *,
        resource: str | None = None,
        key: Key | StrPath | None = None,
    ) -> Decision:
        name, resource = clean_name(name), clean_optional(resource, "resource")
        offer = self._edge.vectors([vector], 1, None if key is None else self.checked_key(key))
        return self._ask(Desk.verify, offer, name, resource)

    def identify_vector(
        self, vector: ArrayLike, *, resource: str | None = None, key: Key | StrPath | None = None
    ) -> Decision:
        offer = self._edge.vectors([vector], 1, None if key is None else self.checked_key(key))
        return self._ask(Desk.identify, offer, clean_optional(resource, "resource"))
