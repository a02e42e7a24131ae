"""Public data, fetched from where its authors put it, and checked against the hashes recorded here."""

import logging
from dataclasses import dataclass
from pathlib import Path

from mixdiag.core.errors import InputError
from mixdiag.core.progress import note

_TIMEOUT = 20  # seconds


@dataclass(frozen=True)
class Original:
    """One file as its authors publish it."""

    address: str  # of its folder
    name: str
    sha256: str

    def fetch(self, mirror: str | None = None) -> Path:
        """The file's path in the cache. Unless it is there, it is downloaded, from the address `mirror` if given."""
        import pooch

        url = f"{(mirror or self.address).rstrip('/')}/{self.name}"
        cache = pooch.create(
            path=pooch.os_cache("mixdiag"),
            base_url="",
            registry={self.name: self.sha256},
            urls={self.name: url},
            env="MIXDIAG_CACHE",
        )
        pooch.get_logger().setLevel(logging.ERROR)
        if not (cache.abspath / self.name).is_file():
            note(f"Downloading {url}")
        try:
            return Path(cache.fetch(self.name, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT)))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{_what_failed(error, url)} To work offline, put that file in {cache.abspath}, or use the simulated "
                "study, which needs no download: mixdiag example demo"
            ) from error


def _what_failed(error: Exception, url: str) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"{url} cannot be downloaded: the server answers {response.status_code} {response.reason}."
    if hasattr(error, "request"):  # as every error of a download has
        return f"{url} cannot be reached. Are you offline? Check the address and your connection."
    if isinstance(error, OSError):
        return f"{url} cannot be saved ({error}). Set MIXDIAG_CACHE to a folder that you can write to."
    return f"{url} is not the file that was published: its SHA-256 hash differs, so it was thrown away."
