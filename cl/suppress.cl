// A work-group takes one row of scores. Each round finds the best box left, and strikes out those
// that overlap it. An item is alone in touching its entries of `left`, where NaN means struck out.

typedef struct {
  index_t count, limit;
  Divisor rows;
  index_t strides[3];
} Problem;

#define EACH_BOX for (int i = id; i < p.count; i += group)
#define BOX(i) \
  (float4)(boxes[i], boxes[p.count + (i)], boxes[2 * p.count + (i)], boxes[3 * p.count + (i)])

INLINE float area(float4 box) { return (box.z - box.x) * (box.w - box.y); }

kernel void run(TENSOR(const float, boxes), TENSOR(const float, scores), TENSOR(int, kept),
                TENSOR(float, left), Problem p CONSTANT_PARAMETERS) {
  local float best_scores[MAX_GROUP];
  local int positions[MAX_GROUP];
  const int id = get_local_id(0), group = get_local_size(0);
  index_t image = get_group_id(0);
  scores += scores_start + image * p.count;
  left += left_start + image * p.count;
  const index_t row = peel(&image, p.rows);
  boxes += boxes_start + image * 4 * p.count;
  kept += kept_start + image * p.strides[0] + row * p.strides[1];
  EACH_BOX left[i] = passes(0, scores[i] passes_CONSTANTS) ? scores[i] : NAN;

  index_t round = 0;
  for (; round < p.limit; ++round) {
    float most = 0;
    int best = -1;
    EACH_BOX if (best < 0 ? !isnan(left[i]) : left[i] > most) most = left[i], best = i;
    best_scores[id] = most;
    positions[id] = best;
    TEAM_STEPS(group, 1, id, {
      const bool is_better =
          best_scores[other] > best_scores[own] ||
          (best_scores[other] == best_scores[own] && positions[other] < positions[own]);
      if (positions[other] >= 0 && (positions[own] < 0 || is_better)) {
        best_scores[own] = best_scores[other];
        positions[own] = positions[other];
      }
    })
    barrier(CLK_LOCAL_MEM_FENCE);
    best = positions[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (best < 0) break;
    if (id == 0) kept[round * p.strides[2]] = best;
    const float4 chosen = BOX(best);
    EACH_BOX if (!isnan(left[i])) {
      const float4 box = BOX(i);
      const float2 shared = fmax(fmin(box.zw, chosen.zw) - fmax(box.xy, chosen.xy), 0.0f);
      const float both = shared.x * shared.y;
      if (i == best || overlaps(0, both, area(chosen) + area(box) - both overlaps_CONSTANTS))
        left[i] = NAN;
    }
  }
  for (round += id; round < p.limit; round += group) kept[round * p.strides[2]] = -1;
}
