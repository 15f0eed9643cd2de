#pragma once

#include "semantics/operation.h"

// Each family of instructions adds its rows to the table. operation.cpp calls them all.
namespace lanewise::semantics {

void add_memory_operations(OperationTable& table);
void add_matrix_operations(OperationTable& table);

}  // namespace lanewise::semantics
