// A team is a power of two of work-items that share one line of data. Its members are `spacing`
// apart, with those of neighbouring lines between them. A work-group holds whole teams, and all its
// items must reach each of these.

#define MAX_GROUP 256
#define PLUS(a, b) ((a) + (b))
#define TIMES(a, b) ((a) * (b))

// Returns this item's place in its team, and gives the team's line.
INLINE index_t join_team(index_t* line, Divisor team, Divisor spacing) {
  *line = get_global_id(0);
  const index_t neighbour = peel(line, spacing), member = peel(line, team);
  *line = *line * spacing.value + neighbour;
  return member;
}

// Runs `step` with `other` set to ever nearer members, until the first member has met them all.
#define TEAM_STEPS(team, spacing, member, step)                          \
  for (int distance = (team) / 2; distance > 0; distance /= 2) {         \
    barrier(CLK_LOCAL_MEM_FENCE);                                        \
    const int own = get_local_id(0), other = own + distance * (spacing); \
    if ((member) < distance) step;                                       \
  }

// Leaves the combination of all members' `value` in each one's. They are neighbours.
#define TEAM_COMBINE(value, shared, team, member, COMBINATION)                       \
  shared[get_local_id(0)] = value;                                                   \
  TEAM_STEPS(team, 1, member, shared[own] = COMBINATION(shared[own], shared[other])) \
  barrier(CLK_LOCAL_MEM_FENCE);                                                      \
  value = shared[get_local_id(0) - (member)];                                        \
  barrier(CLK_LOCAL_MEM_FENCE)
