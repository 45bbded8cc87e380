// The matrix of an image's patches, which a product reads without its ever being stored. An element
// of it is at the sum of two places: the corner of a pixel's window, and a tap within the window.

typedef struct {
  index_t offset, y, x;
} Place;

#if CONVOLUTION

typedef struct {
  Axis y, x;
  Divisor channels;
  index_t image_stride, channel_stride;
} Patches;

INLINE Place place_in(Patches patches, index_t offset, index_t y, index_t x) {
  const Place place = {offset + y * patches.y.pitch + x * patches.x.pitch, y, x};
  return place;
}

INLINE Place window_corner(Patches patches, index_t pixel) {
  const index_t x = peel(&pixel, patches.x.output) * patches.x.stride - patches.x.pad_before;
  const index_t y = peel(&pixel, patches.y.output) * patches.y.stride - patches.y.pad_before;
  return place_in(patches, pixel * patches.image_stride, y, x);
}

// The depth runs (y, x, channel) or (channel, y, x), as the weights do.
INLINE Place window_tap(Patches patches, index_t k, bool channels_last) {
  index_t channel = channels_last ? peel(&k, patches.channels) : 0;
  const index_t x = peel(&k, patches.x.taps), y = channels_last ? k : peel(&k, patches.y.taps);
  if (!channels_last) channel = k;
  return place_in(patches, channel * patches.channel_stride, y * patches.y.dilation,
                  x * patches.x.dilation);
}

INLINE bool is_in_image(Patches patches, Place corner, Place tap) {
  return is_inside(corner.y + tap.y, patches.y) & is_inside(corner.x + tap.x, patches.x);
}

#endif
