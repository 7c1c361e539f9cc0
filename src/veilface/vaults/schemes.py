"""Which scheme a method keeps its templates in."""

from veilface.core.settings import Settings
from veilface.vaults.scheme import Scheme
from veilface.vaults.shared.scheme import SharedScheme


def scheme_for(settings: Settings) -> Scheme:
    if settings.method == "secure-knn":
        from veilface.vaults.secure_knn.scheme import KnnScheme

        return KnnScheme(settings.dimensions)
    return SharedScheme(settings.dimensions)
