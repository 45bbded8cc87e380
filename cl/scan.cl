// Running sums of source 0, which start from source 1 if there is one. In each round a member sums
// RUN consecutive elements, and then adds the totals of the members before it. With ALONG, elements
// pass through local memory, so that the team's global accesses are coalesced.

typedef struct {
  Layout lines;
  index_t length, stride, result_stride;
  Divisor team;
} Problem;

#define EACH_STEP UNROLL for (int i = 0; i < RUN; ++i)
// The gaps keep the members' runs in different banks.
#define STAGED(j) staged[((id - member) * RUN + (j)) + ((id - member) * RUN + (j)) / 32]

kernel void run(EACH_SOURCE(PARAMETER) TENSOR(RESULT, result), Problem p) {
  index_t line = get_global_id(0), offsets[SOURCES + 1], inner[2];
  const index_t team = p.team.value, member = peel(&line, p.team);
  const index_t length = line < p.lines.size ? p.length : 0;
  locate(p.lines, min(line, p.lines.size - 1), 1, offsets, inner);
  result += result_start + offsets[SOURCES];
#if SOURCES == 2
  const T start = *FIRST(1);
#else
  const T start = 0;
#endif
  T carry = 0;
#if ALONG
  local T staged[MAX_GROUP * RUN + MAX_GROUP * RUN / 32], totals[MAX_GROUP];
  const int id = get_local_id(0);
#endif
  for (index_t first = member; first - member < p.length; first += team * RUN) {
    T values[RUN];
    EACH_STEP values[i] = first + i * team < length ? FIRST(0)[(first + i * team) * p.stride] : 0;
#if ALONG
    EACH_STEP STAGED(member + i * team) = values[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_STEP values[i] = STAGED(member * RUN + i);
#endif
    EACH_STEP if (i > 0) values[i] += values[i - 1];
#if ALONG
    T total = values[RUN - 1];
    for (int distance = 1; distance < team; distance *= 2) {
      totals[id] = total;
      barrier(CLK_LOCAL_MEM_FENCE);
      if (member >= distance) total += totals[id - distance];
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    totals[id] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    const T before = carry + (member > 0 ? totals[id - 1] : 0);
    carry += totals[id - member + team - 1];
    EACH_STEP STAGED(member * RUN + i) = values[i] + before;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_STEP values[i] = STAGED(member + i * team);
#else
    EACH_STEP values[i] += carry;
    carry = values[RUN - 1];
#endif
    EACH_STEP if (first + i * team < length) result[(first + i * team) * p.result_stride] =
        values[i] + start;
  }
}
