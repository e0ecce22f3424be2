@"%GRAVLOCK_NODE%" "%GRAVLOCK_TESTS%\hooks\cargo.cjs" %*
