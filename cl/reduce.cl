// result = finish(COMBINE of compute(sources...) over each line), or the position of its extreme.
// The members of a team take turns along the line; with teams of one, neighbours have neighbouring
// lines.

typedef struct {
  Layout lines;
  index_t length;
  Divisor team;
  index_t strides[SOURCES + 1];
} Problem;

#define ARGUMENT(i, type, access) , FIRST(i)[k * p.strides[i]]
#define ELEMENT compute(0 EACH_SOURCE(ARGUMENT) compute_CONSTANTS)
// NaN beats everything, but an earlier NaN.
#define IMPROVES(a, b) ((b) == (b) && ((a)BEATS(b) || (a) != (a)))

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(RESULT, result), Problem p CONSTANT_PARAMETERS) {
  local T totals[MAX_GROUP];
  index_t line = get_global_id(0), offsets[SOURCES + 1], inner[2];
  const index_t team = p.team.value, member = peel(&line, p.team);
  locate(p.lines, min(line, p.lines.size - 1), 1, offsets, inner);
  index_t k = member, position = member;
  T total = ELEMENT;
#pragma unroll 8
  for (k += team; k < p.length; k += team) {
    const T value = ELEMENT;
#if FINDS_POSITION
    if (IMPROVES(value, total)) total = value, position = k;
#else
    total = COMBINE(total, value);
#endif
  }
  const int id = get_local_id(0);
  totals[id] = total;
#if FINDS_POSITION
  local index_t positions[MAX_GROUP];
  positions[id] = position;
  TEAM_STEPS(team, member, {
    const bool wins = positions[other] < positions[own] ? !IMPROVES(totals[own], totals[other])
                                                        : IMPROVES(totals[other], totals[own]);
    if (wins) {
      totals[own] = totals[other];
      positions[own] = positions[other];
    }
  })
  const RESULT value = positions[id];
#else
  TEAM_STEPS(team, member, totals[own] = COMBINE(totals[own], totals[other]))
  const RESULT value = finish(0, totals[id] finish_CONSTANTS);
#endif
  if (member == 0 && line < p.lines.size) result[result_start + offsets[SOURCES]] = value;
}
