"""What each operator should give, from NumPy alone. Floats are computed in float64."""

from oracles import elementwise, movement, products, recurrent, reduction, spatial

ORACLES = {
    name: oracle
    for family in (elementwise, movement, products, recurrent, reduction, spatial)
    for name, oracle in family.ORACLES.items()
}
