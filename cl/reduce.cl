// result = finish(COMBINE of compute(sources...) over each line), or the position of its extreme.
// The members of a team take turns along the line, WIDTH elements at a time.

typedef struct {
  Layout lines;
  index_t length;
  Divisor team, spacing;
  index_t strides[SOURCES + 1];
} Problem;

#define LOAD(i, type, access) \
  RUN_OF(type) run##i;        \
  run##i.whole = ((global const VECTOR_OF(type)*)FIRST(i))[k * p.strides[i]];
#define ARGUMENT(i, type, access) , run##i.lanes[lane]
// NaN beats everything, but an earlier NaN.
#define IMPROVES(a, b) (((b) == (b)) & !((b)HOLDS_AGAINST(a)))
#if FINDS_POSITION
#define ADD(value)                                                 \
  position = IMPROVES(value, total) ? k * WIDTH + lane : position, \
  total = IMPROVES(value, total) ? value : total
#else
#define ADD(value) total = COMBINE(total, value)
#endif
#define TAKE(is_first)                                                  \
  EACH_SOURCE(LOAD) EACH_LANE {                                         \
    const T value = compute(0 EACH_SOURCE(ARGUMENT) compute_CONSTANTS); \
    if (is_first && lane == 0)                                          \
      total = value;                                                    \
    else                                                                \
      ADD(value);                                                       \
  }

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(RESULT, result), Problem p CONSTANT_PARAMETERS) {
  local T totals[MAX_GROUP];
  index_t line, offsets[SOURCES + 1], inner[2];
  const index_t team = p.team.value, member = join_team(&line, p.team, p.spacing);
  locate(p.lines, min(line, p.lines.size - 1), 1, offsets, inner);
  index_t k = member, position = member * WIDTH;
  T total;
  TAKE(true)
#pragma unroll 8
  for (k += team; k < p.length; k += team) {
    TAKE(false)
  }
  const int id = get_local_id(0);
  totals[id] = total;
#if FINDS_POSITION
  local index_t positions[MAX_GROUP];
  positions[id] = position;
  TEAM_STEPS(team, p.spacing.value, member, {
    const bool wins = positions[other] < positions[own] ? !IMPROVES(totals[own], totals[other])
                                                        : IMPROVES(totals[other], totals[own]);
    if (wins) {
      totals[own] = totals[other];
      positions[own] = positions[other];
    }
  })
  const RESULT value = positions[id];
#else
  TEAM_STEPS(team, p.spacing.value, member, totals[own] = COMBINE(totals[own], totals[other]))
  const RESULT value = finish(0, totals[id] finish_CONSTANTS);
#endif
  if (member == 0 && line < p.lines.size) result[result_start + offsets[SOURCES]] = value;
}
