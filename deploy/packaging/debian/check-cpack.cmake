# An older CPack would skip finish.cmake, and make a package without dependencies.
cmake_minimum_required(VERSION 3.19)
