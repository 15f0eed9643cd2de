#pragma once

#include "semantics/operation.h"

// The parts of add_matrix_operations.
namespace lanewise::semantics::matrix {

void add_scaled_conversions(OperationTable& table);

}  // namespace lanewise::semantics::matrix
