// LiteRT's 16-bit sigmoid and tanh, to the bit. They are a few units off the true functions, and in
// a recurrent layer such a difference feeds back and grows, so matching LiteRT takes the same
// errors.
#pragma once

#include <cstdint>

namespace tentacl {

// x has `integer_bits` of its 15 bits before the point; results have none.
int fixed_sigmoid(int x, int integer_bits);
int fixed_tanh(int x, int integer_bits);

}  // namespace tentacl
