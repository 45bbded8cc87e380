// In a BLOCK, a 1x1 convolution goes on into a depthwise one, and its results never leave local
// memory. The rows of each tile are then the pixels of one region of an image: all that some
// outputs of the second convolution read. Neighbouring regions overlap.

#if BLOCK

typedef struct {
  Axis window;  // Its pitch is the result's.
  Divisor count, pixels, outputs;
  index_t weight_stride;
} RegionAxis;

typedef struct {
  RegionAxis y, x;
  index_t image_stride;
} Regions;

typedef struct {
  index_t first_output, first_pixel;
} Span;

typedef struct {
  Span y, x;
  index_t image;
} Region;

// A region lies wholly inside its image.
INLINE Span find_span(RegionAxis axis, index_t* number) {
  const index_t output = peel(number, axis.count) * axis.outputs.value;
  const index_t pixel = output * axis.window.stride - axis.window.pad_before;
  const Span span = {output, clamp(pixel, (index_t)0, axis.window.input - axis.pixels.value)};
  return span;
}

INLINE Region find_region(Regions regions, index_t first_row) {
  Region region;
  region.image = first_row / TILE_ROWS;
  region.x = find_span(regions.x, &region.image);
  region.y = find_span(regions.y, &region.image);
  return region;
}

// The pixel, counted through all images, at a row of the tile. Spare rows repeat some.
INLINE index_t region_pixel(Regions regions, index_t first_row, index_t row) {
  const Region region = find_region(regions, first_row);
  const index_t x = region.x.first_pixel + peel(&row, regions.x.pixels);
  const index_t y = region.y.first_pixel + min(row, regions.y.pixels.value - 1);
  return (region.image * regions.y.window.input + y) * regions.x.window.input + x;
}

#endif
