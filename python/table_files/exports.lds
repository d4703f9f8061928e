/* Any other symbol could clash with another package's copy of the same library. */
{
  global: LarderTableFiles;
  local: *;
};
