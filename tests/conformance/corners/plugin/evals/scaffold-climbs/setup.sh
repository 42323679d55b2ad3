here=$(dirname "$0")
cp "$(dirname "$here")/shared.txt" .
