"""The part of each frame that is used."""

import dataclasses
import re

import cv2
import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.media import images


@dataclasses.dataclass(frozen=True)
class UsedArea:
    shape: tuple[int, int]  #: of the whole frame
    window: tuple[slice, slice]
    mask: np.ndarray | None  #: within the window

    @classmethod
    def of(cls, shape: tuple[int, int], settings: ExtractSettings) -> "UsedArea":
        left, top, width, height = 0, 0, shape[1], shape[0]
        if settings.crop is not None:
            crop = settings.crop.replace(" ", "")
            if not re.fullmatch(r"\d+(,\d+){3}", crop):
                raise InputError(f"--crop is {settings.crop!r}. Write it as LEFT,TOP,WIDTH,HEIGHT in pixels.")
            left, top, width, height = map(int, crop.split(","))
            if not (0 < width <= shape[1] - left and 0 < height <= shape[0] - top):
                raise InputError(
                    f"--crop {crop} (left, top, width, height) does not fit "
                    f"in frames of {shape[1]}x{shape[0]} pixels."
                )
        window = np.s_[top : top + height, left : left + width]
        if settings.mask is None:
            return cls(shape, window, None)
        mask = np.ascontiguousarray(images.read_mask(settings.mask, shape)[window])
        if not mask.any():
            raise InputError(f"The mask {settings.mask} is black throughout --crop. Change one of them.")
        return cls(shape, window, mask)

    @property
    def corner(self) -> np.ndarray:
        """The window's x and y."""
        return np.array([self.window[1].start, self.window[0].start])

    @property
    def seen(self) -> np.ndarray:
        """Which pixels of the whole frame are used."""
        seen = np.zeros(self.shape, bool)
        seen[self.window] = True if self.mask is None else self.mask
        return seen

    def within(self, seen: np.ndarray) -> "UsedArea":
        """The part of this area that is also in `seen`, in the smallest window."""
        both = seen & self.seen
        left, top, width, height = cv2.boundingRect(both.view(np.uint8))
        window = np.s_[top : top + max(height, 1), left : left + max(width, 1)]
        mask = np.ascontiguousarray(both[window])
        return UsedArea(self.shape, window, None if mask.all() else mask)

    def masked(self, mask: np.ndarray) -> "UsedArea":
        """The same window, with only those of its pixels that are also in `mask`."""
        return dataclasses.replace(self, mask=mask if self.mask is None else mask & self.mask)

    def cut(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(pixels[self.window])

    def uncut(self, pixels: np.ndarray) -> np.ndarray:
        """The whole frame, with 0 outside the window."""
        if pixels.shape == self.shape:
            return pixels
        whole = np.zeros(self.shape, pixels.dtype)
        whole[self.window] = pixels
        return whole
