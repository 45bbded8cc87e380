// Running sums of source 0, which start from source 1 if there is one. In each round a member sums
// RUN consecutive elements, and then adds the totals of the members before it. With ALONG, elements
// pass through local memory, so that the team's global accesses are coalesced.

typedef struct {
  Layout lines;
  index_t length, stride, result_stride;
  Divisor team, spacing;
} Problem;

#define EACH_STEP UNROLL for (int i = 0; i < RUN; ++i)
#define POSITION (first + (ALONG ? member + i * team : member * RUN + i))
// The gaps keep the members' runs in different banks.
#define STAGED(j) staged[((id - member) * RUN + (j)) + ((id - member) * RUN + (j)) / 32]

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(RESULT, result), Problem p) {
  index_t line, offsets[SOURCES + 1], inner[2];
  const index_t team = p.team.value, spacing = p.spacing.value,
                member = join_team(&line, p.team, p.spacing);
  const index_t length = line < p.lines.size ? p.length : 0;
  locate(p.lines, min(line, p.lines.size - 1), 1, offsets, inner);
  result += result_start + offsets[SOURCES];
#if SOURCES == 2
  const T start = *FIRST(1);
#else
  const T start = 0;
#endif
  T carry = 0;
  local T totals[MAX_GROUP];
#if ALONG
  local T staged[MAX_GROUP * RUN + MAX_GROUP * RUN / 32];
#endif
  const int id = get_local_id(0);
  for (index_t first = 0; first < p.length; first += team * RUN) {
    T values[RUN];
    EACH_STEP values[i] = POSITION < length ? FIRST(0)[POSITION * p.stride] : 0;
#if ALONG
    EACH_STEP STAGED(member + i * team) = values[i];
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
#if ALONG
    EACH_STEP values[i] = STAGED(member * RUN + i);
#endif
    EACH_STEP if (i > 0) values[i] += values[i - 1];
    T total = values[RUN - 1];
    for (int distance = 1; distance < team; distance *= 2) {
      totals[id] = total;
      barrier(CLK_LOCAL_MEM_FENCE);
      if (member >= distance) total += totals[id - distance * spacing];
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    totals[id] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    const T before = carry + (member > 0 ? totals[id - spacing] : 0);
    carry += totals[id + (team - 1 - member) * spacing];
    EACH_STEP values[i] += before;
#if ALONG
    EACH_STEP STAGED(member * RUN + i) = values[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_STEP values[i] = STAGED(member + i * team);
#endif
    EACH_STEP if (POSITION < length) result[POSITION * p.result_stride] = values[i] + start;
  }
}
