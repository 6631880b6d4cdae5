// Solves a random linear system with one of Eigen's dense or sparse methods.
#include "tools.h"
#include <Eigen/Dense>
#include <Eigen/Sparse>

std::string matrices(Dice &dice)
{
    using namespace Eigen;
    using Sparse = SparseMatrix<double>;
    const int order = 2 + dice.size(120);
    MatrixXd a = MatrixXd::Identity(order, order);
    for (int n = 3 * order; n--;)
        a.data()[dice.below(order * order)] += dice.size(50) / 10.0;
    a = a * a.transpose();
    VectorXd x, b = VectorXd::LinSpaced(order, 0, 1);
    switch (dice.below(4)) {
    case 0:
        x = a.partialPivLu().solve(b);
        break;
    case 1:
        x = a.ldlt().solve(b);
        break;
    case 2:
        x = SimplicialLDLT<Sparse>(a.sparseView()).solve(b);
        break;
    case 3:
        x = SparseLU<Sparse>(a.sparseView()).solve(b);
    }
    return (std::ostringstream() << x).str();
}
