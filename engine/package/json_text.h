#pragma once

#include "base/json/text.h"
