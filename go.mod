module github.com/blaslt/blaslt

go 1.26
