/* One message's way from a connection to a method, and its answer's way back. */
#pragma once

#include "daemon/rpc/connection.h"

connection_handler exchange_start;
