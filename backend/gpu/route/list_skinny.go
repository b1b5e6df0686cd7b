package route

var skinnyRoutes = List{}
